"""Audits of ranked lists and recommendation logs."""
