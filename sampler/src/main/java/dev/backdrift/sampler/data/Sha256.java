package dev.backdrift.sampler.data;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.DigestOutputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** An incremental SHA-256, which identifies models, plans and inputs. Not thread-safe. */
public final class Sha256 {
  private final MessageDigest digest;

  /** Starts with no input. */
  public Sha256() {
    try {
      digest = MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("every JVM has SHA-256", e);
    }
  }

  /** Consumes the remaining bytes of a buffer. */
  public Sha256 add(ByteBuffer bytes) {
    digest.update(bytes);
    return this;
  }

  /** Adds text as UTF-8. */
  public Sha256 add(String text) {
    return add(UTF_8.encode(text));
  }

  /** Adds a file's content. */
  public Sha256 addFile(Path file) throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      in.transferTo(new DigestOutputStream(OutputStream.nullOutputStream(), digest));
      return this;
    }
  }

  /** Ends the hash, and returns it as {@code sha256sum} prints it. */
  public String hex() {
    return HexFormat.of().formatHex(digest.digest());
  }
}
