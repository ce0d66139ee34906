"""Policy evaluators, which produce windows. A module's name says if it reads A."""
