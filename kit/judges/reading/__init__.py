"""Reading which option a reply, a transcript or a picture gives."""
