"""Generic table parsing: delimited text, workbooks and data frames."""
