"""Fine-tuning: its recipe, what it rehearses, and starting from an export."""
