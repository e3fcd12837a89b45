/* Every file includes this in a build for a glibc before 2.30, such as the wheel's. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

static inline pid_t gettid(void) { return (pid_t)syscall(SYS_gettid); }
