"""Models that carry tastes from one domain to another through the users they share."""
