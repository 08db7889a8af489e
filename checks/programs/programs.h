/* The parts of checkers that run a program. */
#pragma once

#include "checks/checkers.h"

check_function pyright_consult;
check_function coverage_consult;
