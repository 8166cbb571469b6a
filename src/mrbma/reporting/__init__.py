"""A fit and its further analyses in words, tables and one HTML page. Only `figures` needs matplotlib."""
