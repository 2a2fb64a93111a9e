"""Files and frames in, Counts out. This is the one place where input is checked."""
