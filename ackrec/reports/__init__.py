"""Results as pages, plots and tables. `page.Page` is what every report is built from."""
