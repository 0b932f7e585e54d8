"""Holds the demo's sample shops: their definitions, their pictures and a month of trade."""
