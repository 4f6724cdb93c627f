"""The gateway's actions without a gateway, for tests that only read claims."""

import inspect

from gateway.edge.commands.action_table import action_table

ACTIONS = action_table(**dict.fromkeys(inspect.signature(action_table).parameters))
