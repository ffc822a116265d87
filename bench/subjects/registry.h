/* Selects one of the built-in subjects by name. */
#ifndef LULL_BENCH_SUBJECTS_REGISTRY_H
#define LULL_BENCH_SUBJECTS_REGISTRY_H

/* Runs the subject that the argument `kind` names, for --subject. Returns the exit status. */
int subjects_serve(int argc, char **argv);

#endif
