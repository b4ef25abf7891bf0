"""What a site expects of its devices, and the incidents that it does not want to hear of."""
