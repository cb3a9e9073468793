/* As ${name}_predict, and also gives how unlike its named class the window is. Above 1 it is unknown: probably of no
 * class that was trained, however sure the probabilities are. */
int ${name}_novelty(const ${feature_type} *features, float *probabilities, float *novelty);
