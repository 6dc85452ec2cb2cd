//! Replaces a file so that a crash leaves either the old content or the new.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use tempfile::NamedTempFile;

/// The file to rename to `path`, which has no symbolic links in it, so that those which lead to it stay links.
pub(crate) fn prepare(path: &Path, old: &[u8], new: &[u8]) -> io::Result<NamedTempFile> {
    let metadata = fs::metadata(path)?;
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(new)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        if metadata.nlink() > 1 {
            return Err(io::Error::other("it has other hard links, which would keep the old text"));
        }
        let own = file.as_file().metadata()?;
        if (own.uid(), own.gid()) != (metadata.uid(), metadata.gid()) {
            fchown(&file, Some(metadata.uid()), Some(metadata.gid()))?;
        }
    }
    file.as_file().set_permissions(metadata.permissions())?;
    file.as_file().sync_all()?;
    if fs::read(path)? != old {
        return Err(io::Error::other("it has changed since it was read"));
    }
    Ok(file)
}
