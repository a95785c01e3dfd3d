"""From a CSV file as people save it to samples: `reading`, then `fitting` on the training rows, then `encoding`."""
