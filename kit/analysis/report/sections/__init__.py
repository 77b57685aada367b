"""The report's sections. Each is a function from a study's result files to its tables, figures and remarks."""
