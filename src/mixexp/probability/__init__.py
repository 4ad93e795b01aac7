"""What follows from any `Density`: conditionals, quadrature and constraints. No pandas."""
