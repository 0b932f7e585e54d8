"""An order's states, its money, its codes and its documents. Late payments are decided here."""
