"""What `sprat verify` needs beside the library: other engines' values, and words for a verdict."""
