/** The measurements that {@code bench} and {@code check} report. */
package dev.backdrift.cli.bench;
