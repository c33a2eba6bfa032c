export default {
  extends: "stylelint-config-standard-scss",
  rules: {
    // Files are ordered by component, and the rule cannot tell that two components never nest.
    "no-descending-specificity": null,
  },
};
