"""Pure steps that reconcile rows from several files into results and players. No SQL."""
