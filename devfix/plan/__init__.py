"""Asks every rule about each symptom, and ranks the candidate fixes of each problem."""
