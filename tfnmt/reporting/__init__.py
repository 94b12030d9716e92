"""One HTML file that shows how language-independent a run is."""
