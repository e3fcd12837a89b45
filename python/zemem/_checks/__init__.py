"""The parts of the pytest plugin, which are loaded only under zemem."""
