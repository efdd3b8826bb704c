"""What model calls cost, and the monthly caps on spending."""
