#pragma once

namespace chirpd::dsp {

// Probabilities are natural logarithms: a 60 dB signal has a tail probability of e^-1000000.

/// ln P(power > snr) for noise of mean 1 that is the average of `terms` independent powers.
[[nodiscard]] double log_tail(double snr, double terms);

/// The inverse of log_tail.
[[nodiscard]] double snr_for_log_tail(double log_probability, double terms);

/// As snr_for_log_tail, for the powers of `channels` channels of which any two have `correlation`.
[[nodiscard]] double snr_for_shared_tail(double log_probability, int channels, double correlation);

/// The point on a standard Gaussian with the same upper tail. Always finite.
[[nodiscard]] double sigma_for_log_tail(double log_probability);

/// The inverse of sigma_for_log_tail.
[[nodiscard]] double log_tail_for_sigma(double sigma);

}  // namespace chirpd::dsp
