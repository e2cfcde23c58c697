"""What `capture` and `exec` put into an unedited program.

It describes launches to the command line, which decides. The command line carries its own copy of this
package, so none of it may use the native module. Nothing here imports torch or Triton before the program
does.
"""
