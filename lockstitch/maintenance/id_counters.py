from lockstitch.maintenance.raw_database import skip_ids as skip_ids
