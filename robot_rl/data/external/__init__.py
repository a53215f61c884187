"""Other tools' formats: SERL's pickles, and LeRobot's data sets."""
