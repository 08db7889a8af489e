/* The launcher's errors, by whose fault they are. Any other code is a failure of this machine. */
#pragma once

#include <errno.h>

#define FAILURE_USAGE (-EINVAL)	   /* a wrong reference, setting or flag */
#define FAILURE_NETWORK (-ECOMM)   /* a registry could not be reached, or did not give it */
#define FAILURE_REFUSED (-EBADMSG) /* the package is damaged, withdrawn or not acceptable */
#define FAILURE_TIMEOUT (-ETIME)   /* a server ran past its time limit */
