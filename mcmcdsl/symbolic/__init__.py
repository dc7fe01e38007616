"""From a syntax tree to loop nests of SymPy terms, and their derivatives."""
