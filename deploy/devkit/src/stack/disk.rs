//! A small ext4 disk on a loop device, which can fill up and lose power. Mounting it needs root.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::process::tool;

const BYTES: u64 = 160 * 1024 * 1024;

pub struct Disk {
    image: PathBuf,
    mount_point: PathBuf,
}

impl Disk {
    pub async fn mount_at(mount_point: &Path) -> anyhow::Result<Self> {
        let disk = Self { image: mount_point.with_extension("img"), mount_point: mount_point.into() };
        std::fs::create_dir_all(mount_point)?;
        std::fs::File::create(&disk.image)?.set_len(BYTES)?;
        tool("mkfs.ext4", |mkfs| mkfs.args(["-q", "-m", "0"]).arg(&disk.image)).await?;
        disk.mount().await?;
        Ok(disk)
    }

    pub fn fill(&self) -> anyhow::Result<()> {
        let mut ballast = std::fs::File::create(self.mount_point.join("ballast"))?;
        for size in [1 << 20, 1024] {
            while ballast.write_all(&vec![0; size]).is_ok() {}
        }
        Ok(())
    }

    pub fn make_room(&self) -> anyhow::Result<()> {
        std::fs::remove_file(self.mount_point.join("ballast"))?;
        // Until its folder is synced, a power cut would bring the ballast back.
        Ok(std::fs::File::open(&self.mount_point)?.sync_all()?)
    }

    /// Keeps what has reached the device, which leaves out what is only in the page cache. Whatever writes
    /// to the disk must be paused, and be killed before [`Self::power_on`].
    pub async fn cut_power(&self) -> anyhow::Result<()> {
        tool("cp", |cp| cp.arg("--sparse=always").arg(&self.image).arg(self.survivor())).await.map(drop)
    }

    pub async fn power_on(&self) -> anyhow::Result<()> {
        tool("umount", |umount| umount.arg(&self.mount_point)).await?;
        std::fs::rename(self.survivor(), &self.image)?;
        self.mount().await
    }

    fn survivor(&self) -> PathBuf {
        self.image.with_extension("cut")
    }

    async fn mount(&self) -> anyhow::Result<()> {
        tool("mount", |mount| mount.args(["-o", "loop"]).arg(&self.image).arg(&self.mount_point))
            .await
            .map(drop)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        std::process::Command::new("umount").arg("--lazy").arg(&self.mount_point).output().ok();
    }
}
