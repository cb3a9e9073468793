"""Reading files of each format as blocks of cells."""
