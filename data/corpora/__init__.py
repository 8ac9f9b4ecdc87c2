"""Where pairs come from: named corpora and users' files, cleaned and split."""
