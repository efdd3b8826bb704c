"""`lockstitch doctor`. `report.py` lists the checks."""
