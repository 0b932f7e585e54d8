"""Reading and writing CSV and XLSX files, whatever their rows mean."""
