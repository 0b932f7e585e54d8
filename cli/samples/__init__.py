"""The demo's sample shops: what they are, their pictures, and a month of their life."""
