"""The stages of card.py, and what runs them."""
