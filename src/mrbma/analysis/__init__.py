"""What a study needs beside the fit itself."""
