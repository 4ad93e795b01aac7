"""Options as users write them: frozen classes, validation and YAML."""
