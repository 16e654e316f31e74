"""`watch`: results for each run in an instrument's directory, once its files stop changing."""
