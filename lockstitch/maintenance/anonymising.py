from lockstitch.maintenance.erasure import forget_name_in as forget_name_in
