"""Reading a `[boards.NAME]` table with the settings model of its own driver."""

from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo
from pydantic.fields import FieldInfo

from gateway.common.settings import Mistake, check_table, refuse
from gateway.edge.hardware.board_settings import BoardSettings
from gateway.edge.hardware.boards import DRIVERS, driver_class


def _board(table: object, info: ValidationInfo) -> object:
    if not isinstance(table, dict):
        return table
    name = table.get("driver")
    if not isinstance(name, str):
        # Without a driver, only the common keys can be judged.
        return {key: table[key] for key in BoardSettings.model_fields if key in table}
    if name not in DRIVERS:
        refuse([Mistake(("driver",), f'no driver "{name}"; use one of: {", ".join(DRIVERS)}')])
    family = driver_class(name)
    foreign = {key: field for key in table if key not in family.keys and (field := _key_of_any_driver(key))}
    # Another driver's key does no harm at its default, and configurations in use have such keys.
    mistakes = [
        Mistake((key,), f'does not apply to driver "{name}"; remove it')
        for key, field in foreign.items()
        if table[key] != field.default
    ]
    own = {key: value for key, value in table.items() if key not in foreign}
    settings = check_table(family.settings_model, own, info, mistakes)
    return settings.placed_in((info.context or {}).get("folder", "."))


def _key_of_any_driver(key: str) -> FieldInfo | None:
    """Its field, or None. This loads other drivers, so call it only for a key that is out of place."""
    models = (driver_class(name).settings_model for name in DRIVERS)
    return next((model.model_fields[key] for model in models if key in model.model_fields), None)


BoardTable = Annotated[SerializeAsAny[BoardSettings], BeforeValidator(_board)]
