"""Speed against other toolkits, memory at scale, and the objectives side by side."""
