"""One module for each action. `commands/action_table.py` lists them."""
