# Run by cpack on the staged files, where Debian's layout differs from a plain installation.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
execute_process(COMMAND gzip -9 --no-name ${share}/man/man1/wardfs.1 COMMAND_ERROR_IS_FATAL ANY)
