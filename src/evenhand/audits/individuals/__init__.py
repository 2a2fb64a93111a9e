"""Individual fairness: are people who are alike treated alike?"""
