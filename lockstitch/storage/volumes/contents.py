from lockstitch.storage.volumes.files import contents_of as contents_of
