// What this process's control groups allow, which is how containers and Slurm ration a machine. Each is the least
// limit on the process's group and its ancestors, in version 1 or 2, and infinite where there is none.
#pragma once

double kpar_cgroup_bytes(void);
double kpar_cgroup_cores(void);
