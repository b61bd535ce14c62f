/** The command line: commands, progress and pictures. */
package dev.backdrift.cli;
