"""BLEU and chrF for every pair of encoder and decoder."""
