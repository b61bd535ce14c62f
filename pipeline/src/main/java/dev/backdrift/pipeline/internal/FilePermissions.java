package dev.backdrift.pipeline.internal;

import static java.nio.file.attribute.PosixFilePermission.GROUP_EXECUTE;
import static java.nio.file.attribute.PosixFilePermission.GROUP_READ;
import static java.nio.file.attribute.PosixFilePermission.GROUP_WRITE;
import static java.nio.file.attribute.PosixFilePermission.OWNER_READ;
import static java.nio.file.attribute.PosixFilePermission.OWNER_WRITE;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Gives a replacement file the mode, group and owner of the original, or its ACL on Windows. */
public final class FilePermissions {
  private FilePermissions() {}

  /**
   * Opens or creates a file for writing. If {@code original} exists, the file has its permissions
   * before the first byte is written, and a new file never has wider ones. An interrupt does not
   * close the result, as it would a channel.
   */
  public static RandomAccessFile openLike(Path file, Path original) throws IOException {
    if (isPosix(file) && Files.exists(original) && !Files.exists(file)) {
      Files.createFile(file, PosixFilePermissions.asFileAttribute(Set.of(OWNER_READ, OWNER_WRITE)));
    }
    RandomAccessFile opened = new RandomAccessFile(file.toFile(), "rw");
    try {
      copy(original, file);
      return opened;
    } catch (IOException e) {
      opened.close();
      throw e;
    }
  }

  /** Copies the permissions of {@code original}, if it exists. */
  public static void copy(Path original, Path replacement) throws IOException {
    if (!Files.exists(original)) {
      return;
    }
    if (isPosix(original)) {
      copyPosix(Files.readAttributes(original, PosixFileAttributes.class), replacement);
    } else if (Files.getFileStore(original).supportsFileAttributeView("acl")
        && Files.getAttribute(original, "acl:acl") instanceof List<?> entries
        && !entries.isEmpty()) {
      Files.setAttribute(replacement, "acl:acl", entries);
    }
  }

  private static void copyPosix(PosixFileAttributes original, Path replacement) throws IOException {
    var view = Files.getFileAttributeView(replacement, PosixFileAttributeView.class);
    PosixFileAttributes current = view.readAttributes();
    Set<PosixFilePermission> mode = new HashSet<>(original.permissions());
    if (!current.group().equals(original.group())) {
      try {
        view.setGroup(original.group());
      } catch (FileSystemException _) {
        // The user is not in that group, and another group must not inherit its access.
        mode.removeAll(Set.of(GROUP_READ, GROUP_WRITE, GROUP_EXECUTE));
      }
    }
    if (!current.permissions().equals(mode)) {
      view.setPermissions(mode);
    }
    if (!current.owner().equals(original.owner())) {
      try {
        view.setOwner(original.owner());
      } catch (FileSystemException _) {
        // Only a privileged user can change a file's owner.
      }
    }
  }

  /** Returns whether a file's file system has POSIX permissions. */
  public static boolean isPosix(Path file) {
    return file.getFileSystem().supportedFileAttributeViews().contains("posix");
  }
}
