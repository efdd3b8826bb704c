from lockstitch.maintenance.audit_erasure import OwnWords as OwnWords
