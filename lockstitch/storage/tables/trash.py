from lockstitch.storage.tables.store import KEPT_FOR as KEPT_FOR
