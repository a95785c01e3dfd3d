"""Several result folders side by side. It reads them as plain data, so it needs neither torch nor plugins."""
